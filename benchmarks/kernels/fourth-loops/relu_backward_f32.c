// Passes a gradient back where a ReLU's input was positive.
#include "kernel.h"

KERNEL void kernel(const float *restrict input, float *restrict gradient, unsigned n) {
  while (n--) gradient[n] = input[n] > 0 ? gradient[n] : 0;
}

#ifdef DRIVER
SIZES(100, 2048)
void run(int n) {
  float *input = ARRAY(float, n), *gradient = ARRAY(float, n);
  TIMED(kernel(input, gradient, n));
}
#endif
