// Smooths the power of each bin of a spectrum over time.
#include "kernel.h"

KERNEL void kernel(const float *restrict bins, float *restrict power, unsigned n, float weight) {
  for (unsigned k = 0; k < n; k++) {
    float re = bins[2 * k], im = bins[2 * k + 1];
    power[k] += weight * (re * re + im * im - power[k]);
  }
}

#ifdef DRIVER
SIZES(65, 1025)
void run(int n) {
  float *bins = ARRAY(float, 2 * n), *power = ARRAY(float, n);
  TIMED(kernel(bins, power, n, 0.25f));
}
#endif
