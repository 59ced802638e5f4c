// The greatest of each three steps in time, with a stride of two, channel by channel.
#include "kernel.h"

KERNEL void kernel(const int16_t *restrict in, int16_t *restrict out, int channels, int steps) {
  for (int c = 0; c < channels; c++, in += 2 * steps + 1)
    for (int t = 0; t < steps; t++) {
      int16_t most = in[2 * t];
      for (int k = 1; k < 3; k++) most = in[2 * t + k] > most ? in[2 * t + k] : most;
      out[c * steps + t] = most;
    }
}

#ifdef DRIVER
SIZES(49, 500)
void run(int n) {
  int16_t *in = ARRAY(int16_t, 8 * (2 * n + 1)), *out = ARRAY(int16_t, 8 * n);
  TIMED(kernel(in, out, 8, n));
}
#endif
