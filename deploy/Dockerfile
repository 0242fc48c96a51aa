# Build it in a folder that has the release archive:
#
#   docker build -f gpulane/share/gpulane/deploy/Dockerfile -t gpulane:0.1.0 .
#
# The archive brings all its libraries but glibc. NVIDIA's container runtime adds the driver's.
FROM debian:12-slim

ADD gpulane.tar.gz /opt/
ENV PATH=/opt/gpulane/bin:$PATH \
    NVIDIA_DRIVER_CAPABILITIES=compute \
    CUDA_CACHE_PATH=/var/cache/gpulane
RUN install -d -o 65532 -g 65532 /var/cache/gpulane

USER 65532:65532
EXPOSE 7450 7451 7452
ENTRYPOINT ["/opt/gpulane/bin/gpulaned", "--backend=cuda"]
