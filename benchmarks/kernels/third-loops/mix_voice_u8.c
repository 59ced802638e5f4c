// Adds a voice of unsigned bytes to a 16-bit mix, at a volume of up to 256.
#include "kernel.h"

KERNEL void kernel(const uint8_t *voice, int16_t *mix, unsigned count, int volume) {
  while (count--) {
    int sample = *mix + (*voice++ - 128) * volume;
    if (sample > 32767) sample = 32767;
    if (sample < -32768) sample = -32768;
    *mix++ = sample;
  }
}

#ifdef DRIVER
SIZES(100, 2048)
void run(int n) {
  uint8_t *voice = ARRAY(uint8_t, n);
  int16_t *mix = ARRAY(int16_t, n);
  TIMED(kernel(voice, mix, n, 180));
}
#endif
