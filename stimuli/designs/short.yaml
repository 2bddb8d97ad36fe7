# Every condition of the paper once, in 8 rounds of 10 trials: for trying things out.
repetitions: 1
trials_per_round: 10
practice_trials: 3
