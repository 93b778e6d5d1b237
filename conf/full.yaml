# A game with every kind of log. docs/config.md explains each setting.
output: ../out/full
seed: 0

logs:
  timezone: Europe/Berlin
  sessions:
    path: ../logs/sessions/*.csv.gz
    player: pid
    start: session_start
    end: session_end
    counters: [fights, gacha_spent]
  engagement:
    - {name: purchases, path: ../logs/revenue.csv, player: pid, time: time, amount: usd, where: "kind = 'iap'"}
    - {name: invitations, path: ../logs/social.jsonl, player: pid, time: time, weight: 0.5}
  players:
    path: ../logs/players.parquet
    player: pid
    installed: installed_at
    attributes: [variant, platform, country]
  promotions: {path: ../logs/promotions.csv, name: name, start: first_day, end: last_day}

churn: {silent_days: 30, dated: last_active}

model:
  composite: [weekend, timesince]
  constraints:
    - active.weekend >= 0
  splits: 20
  votes: 12

holdout: 0.15
forecast: {days: 30}

abtests:
  - {name: speed, events: sessions, variant: variant, baseline: {variant: normal}, adjust: [platform]}
