FROM python:3.14-slim AS build
WORKDIR /source
COPY . .
RUN python3 -m venv /opt/starcast
RUN /opt/starcast/bin/pip wheel --quiet --no-deps --wheel-dir dist .
RUN /opt/starcast/bin/pip install --quiet -c constraints.txt dist/*.whl

FROM python:3.14-slim
RUN useradd --create-home --uid 10001 starcast && install -d -o starcast /home/starcast/.cache
COPY --from=build /opt/starcast /opt/starcast
ENV PATH=/opt/starcast/bin:$PATH NUMBA_CACHE_DIR=/home/starcast/.cache/numba
USER starcast
WORKDIR /home/starcast
EXPOSE 8000
ENTRYPOINT ["starcast"]
CMD ["serve", "--host", "0.0.0.0"]
