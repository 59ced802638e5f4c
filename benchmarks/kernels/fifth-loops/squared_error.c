// The squared error between two images, row by row.
#include "kernel.h"

KERNEL uint32_t kernel(const uint8_t *a, const uint8_t *b, int height, int width, int stride) {
  uint32_t total = 0;
  for (int r = 0; r < height; r++, a += stride, b += stride)
    for (int c = 0; c < width; c++) total += (a[c] - b[c]) * (a[c] - b[c]);
  return total;
}

#ifdef DRIVER
SIZES(60, 480)
void run(int n) {
  uint8_t *a = ARRAY(uint8_t, 9 * (n + 16)), *b = ARRAY(uint8_t, 9 * (n + 16));
  uint32_t total;
  TIMED(total = kernel(a, b, 9, n, n + 16));
  observe(total);
}
#endif
