"""The background processes: the relay, the Celery worker and beat. Celery and Redis appear nowhere else."""
