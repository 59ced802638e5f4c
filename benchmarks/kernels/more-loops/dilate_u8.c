// The maximum of each 3x3 neighbourhood.
#include "kernel.h"

KERNEL void kernel(const uint8_t *restrict in, uint8_t *restrict out, int height, int width) {
  for (int r = 0; r < height; r++)
    for (int c = 0; c < width; c++) {
      uint8_t most = 0;
      for (int i = 0; i < 3; i++)
        for (int j = 0; j < 3; j++) {
          uint8_t pixel = in[(r + i) * (width + 2) + c + j];
          if (pixel > most) most = pixel;
        }
      out[r * width + c] = most;
    }
}

#ifdef DRIVER
SIZES(54, 400)
void run(int n) {
  int height = n == 400 ? 20 : n % 12;
  uint8_t *in = ARRAY(uint8_t, (height + 2) * (n + 2)), *out = ARRAY(uint8_t, height * n);
  TIMED(kernel(in, out, height, n));
}
#endif
