# Both need `lab` on PATH, as a project's own hooks do.
- id: lab-selftest
  name: lab selftest
  description: Fail when an agent's guardrail is dead
  entry: lab selftest --no-daemon --trusted
  language: system
  pass_filenames: false
  always_run: true
- id: lab-check
  name: lab check
  description: Fail when the commit makes a recorded constraint stale
  entry: lab check --base HEAD
  language: system
  pass_filenames: false
  always_run: true
