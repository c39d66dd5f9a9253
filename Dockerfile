# Builds whittled, and an image with it, the command line and the libraries that they load.
ARG BUILD_IMAGE=mambaorg/micromamba:2.9.0
ARG RUNTIME_IMAGE=debian:12-slim

FROM ${BUILD_IMAGE} AS build
USER root
WORKDIR /src
COPY environment.yml .
RUN micromamba env create --yes --quiet --prefix /opt/build --file environment.yml
# The run-time environment holds only these, at the versions that the build uses. PoCL links its kernels with ld.
RUN micromamba create --yes --quiet --prefix /opt/whittle --channel conda-forge --override-channels ld_impl_linux-64=2.46.1 \
    $(sed -nE 's/^  - ((fmt|libgrpc|libonnx|libprotobuf|ocl-icd|ocl-icd-system|openssl|pocl-cpu|prometheus-cpp)=.*)/\1/p' environment.yml) \
    && rm -rf /opt/whittle/include
COPY . .
RUN export CONDA_PREFIX=/opt/build PATH=/opt/build/bin:$PATH \
    && cmake --preset default -DBUILD_TESTING=OFF -DCMAKE_BUILD_RPATH=/opt/whittle/lib \
    && cmake --build build --parallel "$(nproc)" --target whittle whittled \
    && cp build/bin/whittle build/bin/whittled /opt/whittle/bin/

FROM ${RUNTIME_IMAGE}
COPY --from=build /opt/whittle /opt/whittle
# NVIDIA's container toolkit mounts the driver, but not the entry by which the OpenCL loader finds it.
RUN mkdir -p /etc/OpenCL/vendors && echo libnvidia-opencl.so.1 >/etc/OpenCL/vendors/nvidia.icd
ENV PATH=/opt/whittle/bin:/usr/local/bin:/usr/bin:/bin \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    XDG_CACHE_HOME=/var/tmp/cache \
    WHITTLED_LISTEN=0.0.0.0:50051 \
    WHITTLED_METRICS_LISTEN=0.0.0.0:9464
USER 65532:65532
EXPOSE 50051 9464
ENTRYPOINT ["whittled"]
