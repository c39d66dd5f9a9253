# One image for CPU nodes and NVIDIA nodes: Whittle's programs with their libraries, and PoCL as an OpenCL driver.
# The build image needs micromamba. The run-time image needs glibc 2.34 or newer, and sh.
ARG BUILD_IMAGE=docker.io/mambaorg/micromamba:2.9.0
ARG RUNTIME_IMAGE=docker.io/library/debian:12-slim

FROM ${BUILD_IMAGE} AS build
USER root
WORKDIR /src
COPY environment.yml .
# Both environments are made in one step, so that the driver and the programs get the same C++ library.
# PoCL links each kernel with ld, and runs no other program.
RUN --mount=type=cache,id=whittle-packages,target=/var/cache/packages,sharing=locked \
    export CONDA_PKGS_DIRS=/var/cache/packages \
    && micromamba env create --yes --quiet --prefix /opt/build --file environment.yml \
    && micromamba create --yes --quiet --prefix /opt/pocl --channel conda-forge --override-channels \
        "$(grep -o 'pocl-cpu=.*' environment.yml)" ld_impl_linux-64=2.46.1 ca-certificates \
    && find /opt/pocl/bin ! -type d ! -name '*ld' -delete \
    && rm -rf /opt/pocl/include /opt/pocl/sbin /opt/pocl/share/doc /opt/pocl/share/man /opt/pocl/lib/*.a
COPY . .
# The licences' texts are in the package cache.
RUN --mount=type=cache,id=whittle-ccache,target=/var/cache/ccache \
    --mount=type=cache,id=whittle-packages,target=/var/cache/packages,sharing=locked \
    export CONDA_PREFIX=/opt/build PATH="/opt/build/bin:$PATH" CCACHE_DIR=/var/cache/ccache CCACHE_COMPILERCHECK=content \
    && cmake --preset default -DBUILD_TESTING=OFF \
    && cmake --build build --parallel "$(nproc)" --target programs \
    && cmake --install build --component programs --prefix /opt/whittle

FROM ${RUNTIME_IMAGE}
COPY --from=build /opt/pocl /opt/pocl
# NVIDIA's container toolkit mounts the driver, but not the entry by which the OpenCL loader finds it.
RUN mkdir -p /etc/OpenCL/vendors \
    && cp /opt/pocl/etc/OpenCL/vendors/pocl.icd /etc/OpenCL/vendors/ \
    && echo libnvidia-opencl.so.1 >/etc/OpenCL/vendors/nvidia.icd
COPY --from=build /opt/whittle /opt/whittle

# GKE mounts NVIDIA's driver in /usr/local/nvidia, and runs no ldconfig.
# Everything that is written goes under /var/tmp: the spool, and the drivers' caches of built kernels.
ENV PATH=/opt/whittle/bin:/usr/local/bin:/usr/bin:/bin:/opt/pocl/bin \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    GRPC_DEFAULT_SSL_ROOTS_FILE_PATH=/opt/pocl/ssl/cacert.pem \
    TMPDIR=/var/tmp \
    XDG_CACHE_HOME=/var/tmp/cache \
    CUDA_CACHE_PATH=/var/tmp/cache/nvidia \
    WHITTLED_LISTEN=0.0.0.0:50051 \
    WHITTLED_HEALTH_LISTEN=0.0.0.0:50052 \
    WHITTLED_METRICS_LISTEN=0.0.0.0:9464
VOLUME /var/tmp
USER 65532:65532
EXPOSE 50051 50052 9464
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD whittled-probe "127.0.0.1:${WHITTLED_HEALTH_LISTEN##*:}" whittle.v1.OptimizerService
ENTRYPOINT ["whittled"]
