release: payonce migrate
web: payonce web --bind ${BIND_HOST:-0.0.0.0}:${PORT:-8000}
relay: payonce relay
worker: payonce worker
beat: payonce beat
