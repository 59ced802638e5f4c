// Linear samples to mu-law bytes.
#include "kernel.h"

KERNEL void kernel(const int16_t *pcm, uint8_t *codes, int n) {
  for (int i = 0; i < n; i++) {
    int sample = pcm[i], sign = 0;
    if (sample < 0) sample = -sample, sign = 0x80;
    if (sample > 32635) sample = 32635;
    sample += 0x84;
    int exponent = 24 - __builtin_clz(sample);
    codes[i] = ~(sign | exponent << 4 | (sample >> (exponent + 3) & 15));
  }
}

#ifdef DRIVER
SIZES(80, 2048)
void run(int n) {
  int16_t *pcm = ARRAY(int16_t, n);
  uint8_t *codes = ARRAY(uint8_t, n);
  TIMED(kernel(pcm, codes, n));
}
#endif
