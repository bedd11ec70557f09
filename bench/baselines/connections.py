"""A baseline process's database pool."""

import os

from sqlalchemy import create_engine
from sqlalchemy.orm import sessionmaker

DATABASE_URL = os.environ["DATABASE_URL"].replace("postgresql://", "postgresql+psycopg://", 1)
POOL_SIZE = 10

engine = create_engine(DATABASE_URL, pool_size=POOL_SIZE, max_overflow=0)
sessions = sessionmaker(engine, expire_on_commit=False)
