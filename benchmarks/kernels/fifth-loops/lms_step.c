// One step of an adaptive filter: predict, then move the weights.
#include "kernel.h"

KERNEL int kernel(const int16_t *restrict x, int16_t *restrict w, int n, int wanted) {
  int32_t sum = 0;
  for (int i = 0; i < n; i++) sum += x[i] * w[i];
  int16_t error = clamp(wanted - (sum >> 15), -32768, 32767);
  for (int i = 0; i < n; i++) w[i] = clamp(w[i] + ((error * x[i] + 16384) >> 15), -32768, 32767);
  return error;
}

#ifdef DRIVER
SIZES(64, 1024)
void run(int n) {
  int16_t *x = RANGED(int16_t, n, -1000, 1000), *w = RANGED(int16_t, n, -1000, 1000);
  int error;
  TIMED(error = kernel(x, w, n, 3000));
  observe(error);
}
#endif
