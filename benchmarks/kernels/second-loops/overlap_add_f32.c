// Windows a frame, adds its first half to the last one's second, and keeps its own.
#include "kernel.h"

KERNEL void kernel(const float *restrict frame, const float *restrict window, float *restrict kept, float *restrict out, int half) {
  for (int i = 0; i < half; i++) {
    out[i] = kept[i] + frame[i] * window[i];
    kept[i] = frame[half + i] * window[half - 1 - i];
  }
}

#ifdef DRIVER
SIZES(60, 1024)
void run(int n) {
  float *frame = ARRAY(float, 2 * n), *window = ARRAY(float, n), *kept = ARRAY(float, n), *out = ARRAY(float, n);
  TIMED(kernel(frame, window, kept, out, n));
}
#endif
