"""Settlement: proving the books against the provider's reports, in both directions.

`importing` stores a report's lines once each, `booking` posts what only reports tell, `pairing` joins lines
that belong together, `matching` finds each movement's journal, `explaining` brings the guard what a line proves,
`transfers` does the same for disbursements, and `differences` makes cases of what is left.
"""
