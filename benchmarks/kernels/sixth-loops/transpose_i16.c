// Turns rows into columns.
#include "kernel.h"

KERNEL void kernel(const int16_t *restrict in, int16_t *restrict out, int rows, int cols) {
  for (int r = 0; r < rows; r++)
    for (int c = 0; c < cols; c++) out[c * rows + r] = in[r * cols + c];
}

#ifdef DRIVER
SIZES(20, 64)
void run(int n) {
  int16_t *in = ARRAY(int16_t, n *n), *out = ARRAY(int16_t, n *n);
  TIMED(kernel(in, out, n, n));
}
#endif
