# An image for processors, with LibreOffice and OCR. compose.yaml runs it beside Postgres.
FROM python:3.12-slim-bookworm AS build
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev libchm-dev && pip install uv
COPY pyproject.toml requirements.lock README.md LICENSE /source/
COPY knowledge_pipeline /source/knowledge_pipeline
RUN uv venv /opt/kp && uv pip install --python /opt/kp --compile-bytecode --torch-backend cpu \
    --constraints /source/requirements.lock '/source[celery,chm,s3]'

FROM python:3.12-slim-bookworm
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
