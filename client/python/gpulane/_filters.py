"""The client's operations that filter signals and images, or give their spectra."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from gpulane._expr.chain import Operand, chain
from gpulane._expr.shapes import Integers
from gpulane._expr.steps import Boundary, Detrend, Mode, Norm
from gpulane._immediate import Immediate
from gpulane._rpc.arrays import Array
from gpulane._transport.options import CallOptions, ResultOptions, takes

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Filters(Immediate):
    @takes(ResultOptions)
    def convolve(
        self,
        x: Operand,
        mask: Operand,
        mode: Mode = "same",
        *,
        boundary: Boundary = "zero",
        axes: Integers | None = None,
        channel_axis: int | None = None,
        second_mask: Operand | None = None,
        correlate: bool = False,
        algorithm: str = "auto",
        origin: Integers = 0,
        constant: float = 0,
        skip_zeros: bool = False,
        **options: Unpack[ResultOptions],
    ) -> Array:
        """As `scipy.signal.convolve`, over the mask's axes. The other axes are a batch.

        Args:
            mask: An axis for each that is convolved, plus a last one if there is a `channel_axis`.
            mode: Which outputs to return. "causal" is `scipy.signal.lfilter`.
            boundary: How `x` goes on past its ends, in the words of `scipy.ndimage`.
            axes: The axis of `x` for each of the mask's. By default, the last ones.
            channel_axis: Each position along this axis of `x` has its own mask.
            second_mask: Makes the mask separable: `mask` runs along the first of two axes, and
                this along the second.
            correlate: Use the mask reversed and conjugated.
            algorithm: One of the device's, such as "fft".
            origin: For the mode "same", shifts the window as in `scipy.ndimage`. One number for
                all axes, or one for each.
            constant: For the boundary "zero", the number to extend by in place of 0.
            skip_zeros: Leave out the mask's zeros, so that a NaN or an infinity under one has no
                effect.
        """
        convolved = chain(x).convolve(
            mask,
            mode,
            boundary=boundary,
            axes=axes,
            channel_axis=channel_axis,
            second_mask=second_mask,
            correlate=correlate,
            algorithm=algorithm,
            origin=origin,
            constant=constant,
            skip_zeros=skip_zeros,
        )
        return self._one(convolved, options)

    @takes(ResultOptions)
    def convolve_separable(
        self,
        x: Operand,
        factors: Iterable[Operand],
        mode: Mode = "same",
        *,
        boundary: Boundary = "zero",
        axes: Integers | None = None,
        channel_axis: int | None = None,
        correlate: bool = False,
        algorithm: str = "auto",
        origin: Integers = 0,
        constant: float = 0,
        skip_zeros: bool = False,
        **options: Unpack[ResultOptions],
    ) -> Array:
        """As `convolve`, with a 1-D mask for each axis. These run one after another."""
        convolved = chain(x).convolve_separable(
            factors,
            mode,
            boundary=boundary,
            axes=axes,
            channel_axis=channel_axis,
            correlate=correlate,
            algorithm=algorithm,
            origin=origin,
            constant=constant,
            skip_zeros=skip_zeros,
        )
        return self._one(convolved, options)

    @takes(ResultOptions)
    def rank_filter(
        self,
        x: Operand,
        rank: int,
        size: Integers | None = None,
        *,
        footprint: ArrayLike | None = None,
        axes: Integers | None = None,
        boundary: Boundary = "reflect",
        constant: float = 0,
        origin: Integers = 0,
        **options: Unpack[ResultOptions],
    ) -> Array:
        """The element of a rank in the window around each position, as in `scipy.ndimage`.

        It is exact, and keeps the type and the shape of `x`. NaN counts as the largest.

        Args:
            rank: 0 is the least of the window, and -1 the greatest.
            size: The window is a box, with this length along each of `axes`, or with a length for
                each.
            footprint: In place of `size`, an array whose nonzero elements make up the window. It
                is read at once, and travels in the request.
            axes: By default, every axis if `size` is a number, and otherwise the last ones.
            boundary: How `x` goes on past its ends, in the words of `scipy.ndimage`.
            constant: For the boundary "zero", the number to extend by in place of 0.
            origin: Shifts the window as in `scipy.ndimage`. One number for all axes, or one for
                each.
        """
        filtered = chain(x).rank_filter(
            rank,
            size,
            footprint=footprint,
            axes=axes,
            boundary=boundary,
            constant=constant,
            origin=origin,
        )
        return self._one(filtered, options)

    @takes(ResultOptions)
    def median_filter(
        self,
        x: Operand,
        size: Integers | None = None,
        *,
        footprint: ArrayLike | None = None,
        axes: Integers | None = None,
        boundary: Boundary = "reflect",
        constant: float = 0,
        origin: Integers = 0,
        **options: Unpack[ResultOptions],
    ) -> Array:
        """As `rank_filter`, for the median. Of two in the middle, that is the greater."""
        filtered = chain(x).median_filter(
            size,
            footprint=footprint,
            axes=axes,
            boundary=boundary,
            constant=constant,
            origin=origin,
        )
        return self._one(filtered, options)

    @takes(ResultOptions)
    def minimum_filter(
        self,
        x: Operand,
        size: Integers | None = None,
        *,
        footprint: ArrayLike | None = None,
        axes: Integers | None = None,
        boundary: Boundary = "reflect",
        constant: float = 0,
        origin: Integers = 0,
        **options: Unpack[ResultOptions],
    ) -> Array:
        """As `rank_filter`, for the least element. A window that has a NaN gives NaN."""
        filtered = chain(x).minimum_filter(
            size,
            footprint=footprint,
            axes=axes,
            boundary=boundary,
            constant=constant,
            origin=origin,
        )
        return self._one(filtered, options)

    @takes(ResultOptions)
    def maximum_filter(
        self,
        x: Operand,
        size: Integers | None = None,
        *,
        footprint: ArrayLike | None = None,
        axes: Integers | None = None,
        boundary: Boundary = "reflect",
        constant: float = 0,
        origin: Integers = 0,
        **options: Unpack[ResultOptions],
    ) -> Array:
        """As `rank_filter`, for the greatest element. A window that has a NaN gives NaN."""
        filtered = chain(x).maximum_filter(
            size,
            footprint=footprint,
            axes=axes,
            boundary=boundary,
            constant=constant,
            origin=origin,
        )
        return self._one(filtered, options)

    @takes(ResultOptions)
    def resample(
        self,
        x: Operand,
        taps: Operand,
        up: int = 1,
        down: int = 1,
        *,
        axis: int = -1,
        mode: Mode = "full",
        boundary: Boundary = "zero",
        constant: float = 0,
        **options: Unpack[ResultOptions],
    ) -> Array:
        """Changes the rate by `up / down` with a polyphase filter, as `scipy.signal.upfirdn`.

        Args:
            taps: The filter, at `up` times the rate of `x`.
            mode: "full" is `upfirdn`. "same" centres the filter, as `resample_poly` does. It and
                "causal" give `n * up / down` samples, rounded up.
            boundary: How `x` goes on past its ends, in the words of `scipy.ndimage`.
            constant: For the boundary "zero", the number to extend by in place of 0.
        """
        resampled = chain(x).resample(
            taps, up, down, axis=axis, mode=mode, boundary=boundary, constant=constant
        )
        return self._one(resampled, options)

    @takes(ResultOptions)
    def iir(
        self,
        x: Operand,
        sos: ArrayLike | None = None,
        *,
        b: ArrayLike | None = None,
        a: ArrayLike | None = None,
        axis: int = -1,
        zero_phase: bool = False,
        **options: Unpack[ResultOptions],
    ) -> Array:
        """A recursive filter, as `scipy.signal.sosfilt` or `lfilter`. It computes in float64.

        Args:
            sos: Real second-order sections, of the shape (n, 6).
            b: In place of `sos`, the numerator of the transfer function.
            a: Its denominator. By default 1.
            zero_phase: Filter forwards and then backwards, as `sosfiltfilt` and `filtfilt` do.
        """
        filtered = chain(x).iir(sos, b=b, a=a, axis=axis, zero_phase=zero_phase)
        return self._one(filtered, options)

    @takes(CallOptions)
    def iir_with_state(
        self,
        x: Operand,
        state: Operand | None,
        sos: ArrayLike | None = None,
        *,
        b: ArrayLike | None = None,
        a: ArrayLike | None = None,
        axis: int = -1,
        **options: Unpack[CallOptions],
    ) -> tuple[Array, Array]:
        """As `iir`, but from a state. Returns the result, and the state at the end.

        Args:
            state: As SciPy's `zi`, or None for zeros. It has the shape of `x`, with the filter's
                order as the length of `axis`. For `sos` that length is 2, and a further first axis
                runs over the sections.
        """
        both = chain(x).iir_with_state(state, sos, b=b, a=a, axis=axis)
        return self._two(both, options)

    @takes(ResultOptions)
    def fft(
        self,
        x: Operand,
        axes: Integers | None = None,
        *,
        lengths: Integers | None = None,
        inverse: bool = False,
        real: bool = False,
        norm: Norm = "backward",
        **options: Unpack[ResultOptions],
    ) -> Array:
        """The discrete Fourier transform of any length, as `numpy.fft.fftn` and its kin.

        Args:
            axes: By default the last, or as many of the last as there are `lengths`.
            lengths: The signal's length along each of `axes`. `x` is cut or padded to suit it.
            inverse: From the spectrum to the signal.
            real: The signal is real, and its spectrum has only `n // 2 + 1` frequencies along the
                last of `axes`, as for `rfftn` and `irfftn`.
            norm: Which direction is divided by the length, in NumPy's words.
        """
        transformed = chain(x).fft(axes, lengths=lengths, inverse=inverse, real=real, norm=norm)
        return self._one(transformed, options)

    @takes(ResultOptions)
    def stft(
        self,
        x: Operand,
        window: Operand,
        hop: int | None = None,
        *,
        fft_length: int | None = None,
        axis: int = -1,
        detrend: Detrend = "none",
        two_sided: bool = False,
        boundary: Boundary | None = None,
        pad_end: bool = False,
        scale: float = 1.0,
        power: bool = False,
        **options: Unpack[ResultOptions],
    ) -> Array:
        """The spectra of a signal's segments, as `scipy.signal.stft` and `spectrogram`.

        In the result `axis` runs over the segments, and a new last axis over the frequencies.

        Args:
            window: Real weights, one for each sample of a segment.
            hop: From one segment's start to the next's. By default half of a segment, rounded up.
            fft_length: Each segment is padded with zeros to this length.
            detrend: What to subtract from a segment first: its mean, or a straight line.
            two_sided: Give the negative frequencies of a real signal too.
            boundary: Extend both ends in this way by half of a segment, so that the first segment
                is centred on the first sample.
            pad_end: Add a last segment, filled up with zeros, if samples would be left over.
            scale: Multiplies the result.
            power: Give squared magnitudes. Where the negative frequencies are left out, their
                power is added to that of the positive ones.
        """
        spectra = chain(x).stft(
            window,
            hop,
            fft_length=fft_length,
            axis=axis,
            detrend=detrend,
            two_sided=two_sided,
            boundary=boundary,
            pad_end=pad_end,
            scale=scale,
            power=power,
        )
        return self._one(spectra, options)

    @takes(ResultOptions)
    def welch(
        self,
        x: Operand,
        window: Operand,
        hop: int | None = None,
        *,
        fft_length: int | None = None,
        axis: int = -1,
        detrend: Detrend = "none",
        two_sided: bool = False,
        boundary: Boundary | None = None,
        pad_end: bool = False,
        scale: float = 1.0,
        **options: Unpack[ResultOptions],
    ) -> Array:
        """The mean over the segments of the power that `stft` gives, as `scipy.signal.welch`.

        In the result `axis` runs over the frequencies. For a density, `scale` is
        `1 / (rate * (window**2).sum())`.
        """
        spectrum = chain(x).welch(
            window,
            hop,
            fft_length=fft_length,
            axis=axis,
            detrend=detrend,
            two_sided=two_sided,
            boundary=boundary,
            pad_end=pad_end,
            scale=scale,
        )
        return self._one(spectrum, options)
