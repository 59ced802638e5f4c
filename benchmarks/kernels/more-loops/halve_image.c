// A 2x2 box filter that halves both sides.
#include "kernel.h"

KERNEL void kernel(const uint8_t *restrict in, uint8_t *restrict out, int height, int width) {
  for (int r = 0; r < height; r++) {
    const uint8_t *top = in + 4 * r * width, *bottom = top + 2 * width;
    for (int c = 0; c < width; c++) *out++ = (top[2 * c] + top[2 * c + 1] + bottom[2 * c] + bottom[2 * c + 1] + 2) / 4;
  }
}

#ifdef DRIVER
SIZES(45, 320)
void run(int n) {
  int height = n == 320 ? 16 : n % 12;
  uint8_t *in = ARRAY(uint8_t, 4 * height * n), *out = ARRAY(uint8_t, height * n);
  TIMED(kernel(in, out, height, n));
}
#endif
