# Build it in a folder that has the release archive, and tag it with that release's version:
#
#   docker build -f gpulane/share/gpulane/deploy/Dockerfile -t gpulane:VERSION .
#
# The archive brings all its libraries but glibc and cuFFT. NVIDIA's container runtime adds the
# driver's.
FROM nvidia/cuda:13.0.1-runtime-ubuntu24.04 AS cuda

FROM debian:12-slim

# Large Fourier transforms are faster with it.
COPY --from=cuda /usr/local/cuda/lib64/libcufft.so.12 /usr/local/cuda/lib64/libcufft.so.12
ADD gpulane.tar.gz /opt/
ENV PATH=/opt/gpulane/bin:$PATH \
    NVIDIA_DRIVER_CAPABILITIES=compute \
    CUDA_CACHE_PATH=/var/cache/gpulane
RUN install -d -o 65532 -g 65532 /var/cache/gpulane

USER 65532:65532
EXPOSE 7450 7451 7452
ENTRYPOINT ["/opt/gpulane/bin/gpulaned", "--backend=cuda"]
