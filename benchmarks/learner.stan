// The delta rule (choice ~ mean) or the Kalman filter (choice ~ mean + uncertainty), with
// timed-bandit's priors, non-centred, and written trial by trial as is usual in Stan.
data {
  int is_kalman;
  int participant_count, round_count, trial_count, arm_count, term_count;
  array[participant_count, round_count, trial_count] int arm;
  array[participant_count, round_count, trial_count] real reward;
  real prior_mean, prior_variance, error_variance, reward_sd;
  vector[term_count] mu_sd, sigma_scale;
}
parameters {
  vector[term_count] mu;
  vector<lower=0>[term_count] sigma;
  array[participant_count] vector[term_count] z;
}
model {
  mu ~ normal(0, mu_sd);
  sigma ~ normal(0, sigma_scale);
  for (p in 1:participant_count) {
    z[p] ~ std_normal();
    vector[term_count] theta = mu + sigma .* z[p];
    real weight = theta[1] / reward_sd;
    if (is_kalman) {
      real bonus = theta[2] / reward_sd;
      real decay = Phi(theta[3]);
      real drift = (1 - decay) * (prior_mean + sqrt(prior_variance) * theta[4]);
      real diffusion = prior_variance * square(2 * Phi(theta[5]));
      real decay_squared = square(decay);
      for (r in 1:round_count) {
        vector[arm_count] m = rep_vector(prior_mean, arm_count);
        vector[arm_count] v = rep_vector(prior_variance, arm_count);
        for (t in 1:trial_count) {
          int c = arm[p, r, t];
          target += categorical_logit_lupmf(c | weight * m + bonus * sqrt(v));
          real gain = v[c] / (v[c] + error_variance);
          m[c] += gain * (reward[p, r, t] - m[c]);
          v[c] = gain * error_variance;
          m = decay * m + drift;
          v = decay_squared * v + diffusion;
        }
      }
    } else {
      real rate = Phi(theta[2]);
      for (r in 1:round_count) {
        vector[arm_count] m = rep_vector(prior_mean, arm_count);
        for (t in 1:trial_count) {
          int c = arm[p, r, t];
          target += categorical_logit_lupmf(c | weight * m);
          m[c] += rate * (reward[p, r, t] - m[c]);
        }
      }
    }
  }
}
