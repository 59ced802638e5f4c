// The lag at which a signal differs least from itself.
#include "kernel.h"

KERNEL int kernel(const int16_t *x, int n, int shortest, int longest) {
  uint32_t least = UINT32_MAX;
  int pitch = 0;
  for (int lag = shortest; lag <= longest; lag++) {
    uint32_t sum = 0;
    for (int i = 0; i < n; i++) sum += magnitude(x[i] - x[i + lag]);
    if (sum < least) least = sum, pitch = lag;
  }
  return pitch;
}

#ifdef DRIVER
SIZES(60, 320)
void run(int n) {
  int longest = 20 + n / 4, pitch;
  int16_t *x = ARRAY(int16_t, n + longest);
  TIMED(pitch = kernel(x, n, 20, longest));
  observe(pitch);
}
#endif
