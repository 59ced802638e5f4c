// Adds an outer product to a matrix.
#include "kernel.h"

KERNEL void kernel(int32_t *restrict m, const int16_t *restrict u, const int16_t *restrict v, int rows, int columns) {
  for (int c = 0; c < columns; c++)
    for (int r = 0; r < rows; r++) m[r * columns + c] += u[r] * v[c] >> 4;
}

#ifdef DRIVER
SIZES(40, 256)
void run(int n) {
  int32_t *m = RANGED(int32_t, 10 * n, -9000, 9000);
  int16_t *u = ARRAY(int16_t, 10), *v = ARRAY(int16_t, n);
  TIMED(kernel(m, u, v, 10, n));
}
#endif
