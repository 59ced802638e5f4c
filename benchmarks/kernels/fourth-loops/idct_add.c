// Adds a block's residual to its prediction, as a video decoder does.
#include "kernel.h"

KERNEL void kernel(const int16_t *residual, uint8_t *picture, int stride, int size) {
  for (int y = size; y > 0; y--, picture += stride, residual += size)
    for (int x = 0; x < size; x++) picture[x] = clamp(picture[x] + ((residual[x] + 32) >> 6), 0, 255);
}

#ifdef DRIVER
SIZES(16, 64)
void run(int n) {
  int16_t *residual = ARRAY(int16_t, n * n);
  uint8_t *picture = ARRAY(uint8_t, n * (n + 24));
  TIMED(kernel(residual, picture, n + 24, n));
}
#endif
