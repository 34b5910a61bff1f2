# An image for processors, with LibreOffice and OCR. compose.yaml runs it beside Postgres.
ARG BASE=python:3.12-slim-bookworm

FROM $BASE AS build
# With an empty value, torch comes from the same index as the other packages.
ARG TORCH_BACKEND=cpu
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev libchm-dev && pip install uv
WORKDIR /source
# The dependencies have a layer of their own, which a change to the code leaves as it is.
COPY pyproject.toml requirements.lock ./
RUN uv venv /opt/kp && uv pip install --python /opt/kp --no-cache --compile-bytecode \
    ${TORCH_BACKEND:+--torch-backend $TORCH_BACKEND} --constraints requirements.lock \
    --requirements pyproject.toml --extra celery --extra chm --extra s3 --extra sftp --extra webdav
COPY README.md LICENSE ./
COPY knowledge_pipeline knowledge_pipeline
RUN uv pip install --python /opt/kp --no-cache --compile-bytecode --no-deps .

FROM $BASE
RUN apt-get update && apt-get install -y --no-install-recommends \
    fonts-noto-cjk libchm1 libgl1 libglib2.0-0 libreoffice-calc libreoffice-impress libreoffice-writer \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 kp && install -d -o kp -m 700 /data /blobs /models
COPY --from=build /opt/kp /opt/kp
ENV PATH=/opt/kp/bin:$PATH KP_DATA_DIR=/data HF_HOME=/models
USER 1000
WORKDIR /home/kp
EXPOSE 3000 8000
ENTRYPOINT ["kp"]
CMD ["up", "--host", "0.0.0.0", "--ui-host", "0.0.0.0"]
