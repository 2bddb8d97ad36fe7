# Wu, Schulz, Gerbaulet, Pleskac & Speekenbrink (2019). Every key is shown at its default:
# copy this file, change what you need, and delete the rest if you like.
repetitions: 5          # of each pairing of a time condition with a payoff condition
trials_per_round: 20
practice_trials: 5      # in one practice round per time condition; 0 for no practice
keys: [q, w, o, p]
key_labels: null        # what the key caps show, such as [A, Z, O, P]; null shows the keys' names
feedback_ms: 400
deadlines_ms: {limited: 400, unlimited: null}
shift: [30, 60]         # each round adds one uniform draw from this range to all its means
payoffs:
  igt: {means: [-10, -10, 10, 10], variances: [10, 100, 10, 100]}
  low_var: {means: [-10, -1/3, 1/3, 10], variances: [10, 10, 10, 10]}
  high_var: {means: [-10, -1/3, 1/3, 10], variances: [100, 100, 100, 100]}
  equal_means: {means: [0, 0, 0, 0], variances: [10, 40, 70, 100]}
payment: {base: 3, max_bonus: 4, exponent: 4, currency: $, decimals: 2}
language: en            # or a translated copy of stimuli/languages/en.yaml, beside the design
font: null              # or a font file beside the design, for a script that DejaVu Sans lacks
