# The design of 007.csv and 007.json, which a script played in the real window.
repetitions: 1
trials_per_round: 4
practice_trials: 2
keys: [q, w, o, p]
feedback_ms: 400
deadlines_ms: {limited: 400, unlimited: null}
shift: [30, 60]
payoffs:
  low_var: {means: [-10, -1/3, 1/3, 10], variances: [10, 10, 10, 10]}
payment: {base: 3, max_bonus: 4, exponent: 4, currency: €, decimals: 2}
language: en
