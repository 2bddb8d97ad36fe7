# Four deadlines and none, in 20 rounds: half the paper's length, for choosing a deadline.
repetitions: 1
practice_trials: 3
deadlines_ms: {ms200: 200, ms300: 300, ms400: 400, ms600: 600, unlimited: null}
