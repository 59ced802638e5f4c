// A blend of two images by a mask, divided by 255.
#include "kernel.h"

KERNEL void kernel(const uint8_t *front, const uint8_t *alpha, uint8_t *restrict back, unsigned n) {
  for (unsigned i = 0; i < n; i++) back[i] = (front[i] * alpha[i] + back[i] * (255 - alpha[i]) + 127) / 255;
}

#ifdef DRIVER
SIZES(100, 4096)
void run(int n) {
  uint8_t *front = ARRAY(uint8_t, n), *alpha = ARRAY(uint8_t, n), *back = ARRAY(uint8_t, n);
  TIMED(kernel(front, alpha, back, n));
}
#endif
