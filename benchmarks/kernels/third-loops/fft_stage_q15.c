// The radix-2 butterflies of one FFT stage, scaled by a half.
#include "kernel.h"

typedef struct {
  int16_t re, im;
} Complex;

KERNEL void kernel(Complex *restrict top, Complex *restrict bottom, const Complex *restrict twiddle, int n) {
  for (int k = 0; k < n; k++) {
    int32_t re = (bottom[k].re * twiddle[k].re - bottom[k].im * twiddle[k].im) >> 16;
    int32_t im = (bottom[k].re * twiddle[k].im + bottom[k].im * twiddle[k].re) >> 16;
    Complex half = {top[k].re >> 1, top[k].im >> 1};
    top[k].re = half.re + re, top[k].im = half.im + im;
    bottom[k].re = half.re - re, bottom[k].im = half.im - im;
  }
}

#ifdef DRIVER
SIZES(48, 1024)
void run(int n) {
  int16_t *top = ARRAY(int16_t, 2 * n), *bottom = ARRAY(int16_t, 2 * n), *twiddle = RANGED(int16_t, 2 * n, -23170, 23170);
  TIMED(kernel((Complex *)top, (Complex *)bottom, (Complex *)twiddle, n));
}
#endif
