# The least that cezij needs: where the sessions are, and where the results go.
# Paths are relative to this file. `cezij init FILE...` drafts a config like this from your logs.
output: ../out/minimal
logs:
  sessions: {path: ../logs/sessions.csv, player: player_id, start: started_at}
