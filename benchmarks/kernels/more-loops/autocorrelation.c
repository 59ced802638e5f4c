// Autocorrelation at a few lags, each product scaled.
#include "kernel.h"

KERNEL void kernel(const int16_t *restrict x, int32_t *restrict r, int n, int lags) {
  for (int lag = 0; lag < lags; lag++) {
    int32_t sum = 0;
    for (int i = lag; i < n; i++) sum += x[i] * x[i - lag] >> 8;
    r[lag] = sum;
  }
}

#ifdef DRIVER
SIZES(60, 640)
void run(int n) {
  int lags = n == 640 ? 16 : n % 13;
  int16_t *x = RANGED(int16_t, n, -9000, 9000);
  int32_t *r = ARRAY(int32_t, lags);
  TIMED(kernel(x, r, n, lags));
}
#endif
