// A 3x3 convolution of one channel with a stride of two, a bias and a ReLU.
#include "kernel.h"

KERNEL void kernel(const int8_t *restrict in, const int8_t *restrict taps, int8_t *restrict out, int height, int width, int32_t bias) {
  for (int y = 0; y < height; y++)
    for (int x = 0; x < width; x++) {
      int32_t sum = bias;
      for (int i = 0; i < 3; i++)
        for (int j = 0; j < 3; j++) sum += in[(2 * y + i) * (2 * width + 1) + 2 * x + j] * taps[3 * i + j];
      *out++ = clamp(sum >> 7, 0, 127);
    }
}

#ifdef DRIVER
SIZES(24, 160)
void run(int n) {
  int height = n == 160 ? 24 : n % 9;
  int8_t *in = ARRAY(int8_t, (2 * height + 1) * (2 * n + 1)), *taps = ARRAY(int8_t, 9), *out = ARRAY(int8_t, height * n);
  TIMED(kernel(in, taps, out, height, n, 300));
}
#endif
