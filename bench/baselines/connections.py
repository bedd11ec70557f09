"""A baseline process's database pool and Stripe client."""

import os

import stripe
from sqlalchemy import create_engine
from sqlalchemy.orm import sessionmaker

DATABASE_URL = os.environ["DATABASE_URL"].replace("postgresql://", "postgresql+psycopg://", 1)
POOL_SIZE = 10

engine = create_engine(DATABASE_URL, pool_size=POOL_SIZE, max_overflow=0)
sessions = sessionmaker(engine, expire_on_commit=False)

stripe.enable_telemetry = False
sdk = stripe.StripeClient(os.environ["STRIPE_API_KEY"], base_addresses={"api": os.environ["STRIPE_URL"]})
