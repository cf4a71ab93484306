FROM python:3.11-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/bayesgate \
    && /opt/bayesgate/bin/pip install --no-cache-dir --constraint constraints.txt '.[postgres]'

FROM python:3.11-slim
COPY --from=build /opt/bayesgate /opt/bayesgate
RUN useradd --uid 10001 --user-group bayesgate \
    && install -d -o bayesgate -g bayesgate -m 700 /var/lib/bayesgate /var/cache/bayesgate
ENV PATH=/opt/bayesgate/bin:$PATH \
    BAYESGATE_HOST=0.0.0.0 \
    BAYESGATE_STORE=/var/lib/bayesgate \
    NUMBA_CACHE_DIR=/var/cache/bayesgate
USER 10001
# Compiled here, so that a start on the same kind of processor need not.
RUN python -c 'from bayesgate import mail, model; mail.warm_up(); model.warm_up()'
VOLUME /var/lib/bayesgate
EXPOSE 8000
HEALTHCHECK --interval=15s --start-period=5m CMD ["python", "-c", "\
import http.client, os; \
service = http.client.HTTPConnection('127.0.0.1', int(os.getenv('BAYESGATE_PORT') or 8000)); \
service.request('GET', '/readyz', headers={'Authorization': 'Bearer ' + os.getenv('BAYESGATE_SCORE_TOKEN', '')}); \
raise SystemExit(service.getresponse().status != 200)"]
ENTRYPOINT ["bayesgate"]
CMD ["serve"]
