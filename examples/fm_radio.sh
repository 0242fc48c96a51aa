#!/usr/bin/env bash
# The sound of the FM station at some offset in hertz, from an RTL-SDR's 960,000 samples a second.
#
#   examples/fm_radio.sh radio.cu8 250000 -o radio.wav
set -euo pipefail

# An oscillator, whose phase goes in steps of 2 pi / 960,000, shifts the station to 0 Hz, and
# resampling removes its neighbours. The sound is the turn of the phase from one sample to the next,
# which is 1.9635 at the full deviation of 75 kHz. The low-pass undoes an emphasis of 75 microseconds.
gpulane run "$1" "
  sequence 0 $2 | remainder 960000 | multiply -6.544984694978736e-6j | cast complex64 | exp |
  multiply input | resample --to 240000 --as station |
  convolve --mask 0,1 --mode causal --boundary nearest | conj | multiply station --as turn |
  real --as across | imag --from turn | atan2 across | divide 1.9635 |
  iir --design butter:1:lowpass:2122 | resample --to 48000" \
  --raw complex-uint8 --rate 960000 "${@:3}"
