// One step of gradient descent with momentum.
#include "kernel.h"

KERNEL void kernel(float *weights, float *velocity, const float *gradient, int n, float rate, float decay) {
  for (int i = 0; i < n; i++) {
    velocity[i] = decay * velocity[i] + gradient[i];
    weights[i] -= rate * velocity[i];
  }
}

#ifdef DRIVER
SIZES(75, 1024)
void run(int n) {
  float *weights = ARRAY(float, n), *velocity = ARRAY(float, n), *gradient = ARRAY(float, n);
  TIMED(kernel(weights, velocity, gradient, n, 0.25f, 0.5f));
}
#endif
