from cezij_core.spark import jvm


def test_the_users_settings_win_and_ours_are_added_to_theirs(tmp_path, monkeypatch):
    (tmp_path / "spark-defaults.conf").write_text(
        "# spark.master yarn\nspark.driver.memory  7g\nspark.master=local[3]\nspark.jars mine.jar\n"
        "spark.driver.extraJavaOptions -XX:+UseG1GC\n"
    )
    monkeypatch.setenv("SPARK_CONF_DIR", str(tmp_path))
    settings = jvm.launch_settings({"spark.master": "local[1]"})
    assert (settings["spark.master"], settings["spark.driver.memory"]) == ("local[1]", "7g")
    assert settings["spark.jars"].endswith(".jar,mine.jar")
    assert settings["spark.driver.extraJavaOptions"].endswith("-XX:+UseG1GC")
    assert "ParallelGC" not in settings["spark.driver.extraJavaOptions"]


def test_workers_run_the_drivers_python(spark):
    def where(_):
        import sys

        return sys.prefix

    assert spark.sparkContext.parallelize([0], 1).map(where).collect() == [where(0)]
