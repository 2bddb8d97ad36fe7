# The paper's table prints means of ±1/3, but its text says "equally spaced", which is ±10/3.
payoffs:
  igt: {means: [-10, -10, 10, 10], variances: [10, 100, 10, 100]}
  low_var: {means: [-10, -10/3, 10/3, 10], variances: [10, 10, 10, 10]}
  high_var: {means: [-10, -10/3, 10/3, 10], variances: [100, 100, 100, 100]}
  equal_means: {means: [0, 0, 0, 0], variances: [10, 40, 70, 100]}
