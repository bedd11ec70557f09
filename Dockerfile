FROM python:3.11-slim AS build
WORKDIR /src
RUN python -m venv /opt/payonce
# Dependencies come first, so that a change to the code reuses their layer. py-rattler only serves
# the local stack.
COPY requirements.txt .
RUN grep -v '^py-rattler==' requirements.txt > /tmp/requirements.txt \
    && /opt/payonce/bin/pip install --no-cache-dir --no-deps --requirement /tmp/requirements.txt
COPY . .
RUN /opt/payonce/bin/pip install --no-cache-dir --no-deps .

FROM python:3.11-slim
RUN useradd --uid 10001 --create-home payonce
COPY --from=build /opt/payonce /opt/payonce
ENV PATH=/opt/payonce/bin:$PATH PYTHONUNBUFFERED=1
USER 10001
WORKDIR /home/payonce
EXPOSE 8000
ENTRYPOINT ["payonce"]
CMD ["web", "--bind", "0.0.0.0:8000"]
