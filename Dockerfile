FROM debian:13-slim AS tools
RUN apt-get update \
 && apt-get install --yes --no-install-recommends binutils ca-certificates python3-pip
COPY constraints.txt .python-version /src/

# Debian 13 has an older Python than the project needs, so it comes from conda-forge.
FROM tools AS python
COPY image/install_python.py image/trim_python.sh /src/
RUN pip install --no-cache-dir --target /opt/installer -c /src/constraints.txt py-rattler \
 # Behind a proxy, it has to trust what pip trusts.
 && export SSL_CERT_FILE="$(pip config --global get global.cert || echo /etc/ssl/certs/ca-certificates.crt)" \
 && PYTHONPATH=/opt/installer python3 /src/install_python.py "$(cat /src/.python-version)" /opt/python \
 && /opt/python/bin/python3 -m venv /opt/builder \
 && /src/trim_python.sh /opt/python
ENV PATH=/opt/builder/bin:$PATH

# Dependencies come before the source, so that an edit rebuilds only the last layers.
FROM python AS dependencies
COPY pyproject.toml /src/
RUN python3 -c 'import tomllib; print(*tomllib.load(open("/src/pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")' >/src/requirements.txt \
 && /opt/python/bin/python3 -m venv --without-pip /opt/periodicjob \
 && pip --python /opt/periodicjob install --no-cache-dir -c /src/constraints.txt -r /src/requirements.txt \
 && pip install --no-cache-dir -c /src/constraints.txt hatchling \
 # A second copy of the whole client, a fifth of the image, that nothing imports.
 && rm -r /opt/periodicjob/lib/python3*/site-packages/kubernetes/aio

FROM dependencies AS package
COPY README.md /src/
COPY operator /src/operator
RUN cd /src \
 && hatchling build --target wheel \
 && pip --python /opt/periodicjob install --no-deps --no-index --root /package dist/*.whl

FROM dependencies AS runtime
RUN apt-get install --yes --no-install-recommends busybox-static tini
COPY image/runtime.sh /src/
RUN /src/runtime.sh /opt/python /opt/periodicjob/lib/python3*/site-packages

FROM dependencies AS timer
COPY operator/periodicjob /timer/periodicjob
RUN cd /timer/periodicjob \
 && rm -r cli controller manifests \
 && python3 -OO -m compileall -q -b . \
 && find . -name '*.py' -delete

FROM debian:13-slim
COPY --from=python /opt/python /opt/python
COPY --from=dependencies /opt/periodicjob /opt/periodicjob
COPY --from=runtime /.periodicjob /.periodicjob
COPY --from=timer /timer /.periodicjob/runtime/app
COPY --from=package /package /
# kopf asks for the user's name, and the user ID may be one that /etc/passwd lacks.
ENV PATH=/opt/periodicjob/bin:$PATH USER=periodicjob
USER 65532:65532
ENTRYPOINT ["periodicjob"]
