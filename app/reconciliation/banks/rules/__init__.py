"""What a statement's entries mean. Nothing here touches the database."""
