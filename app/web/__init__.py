"""The HTTP side. It talks to PostgreSQL alone, so intake stays up while Redis or a provider is down."""
