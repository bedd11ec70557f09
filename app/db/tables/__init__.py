"""The tables, as the migrations leave them. A test compares the two. The outbox declares its own.

Defaults, checks and triggers are in the migrations alone, since no query is built from them.
"""

from app.db.tables.access import api_keys as api_keys
from app.db.tables.access import event_feed as event_feed
from app.db.tables.access import events as events
from app.db.tables.access import idempotency_keys as idempotency_keys
from app.db.tables.access import installation as installation
from app.db.tables.access import job_runs as job_runs
from app.db.tables.access import merchants as merchants
from app.db.tables.access import provider_accounts as provider_accounts
from app.db.tables.access import unsequenced_events as unsequenced_events
from app.db.tables.access import webhook_deliveries as webhook_deliveries
from app.db.tables.access import webhook_endpoints as webhook_endpoints
from app.db.tables.banking import bank_entries as bank_entries
from app.db.tables.banking import bank_imports as bank_imports
from app.db.tables.banking import bank_layouts as bank_layouts
from app.db.tables.banking import bank_statements as bank_statements
from app.db.tables.banking import disbursement_entries as disbursement_entries
from app.db.tables.banking import payout_arrivals as payout_arrivals
from app.db.tables.books import accounts as accounts
from app.db.tables.books import closed_months as closed_months
from app.db.tables.books import entries as entries
from app.db.tables.books import hourly_snapshots as hourly_snapshots
from app.db.tables.books import journals as journals
from app.db.tables.books import seals as seals
from app.db.tables.books import settlement_imports as settlement_imports
from app.db.tables.books import settlement_lines as settlement_lines
from app.db.tables.books import settlement_progress as settlement_progress
from app.db.tables.books import settlement_upload_parts as settlement_upload_parts
from app.db.tables.books import settlement_uploads as settlement_uploads
from app.db.tables.books import snapshots as snapshots
from app.db.tables.books import unsealed_journals as unsealed_journals
from app.db.tables.columns import metadata as metadata
from app.db.tables.disbursing import banks as banks
from app.db.tables.disbursing import destinations as destinations
from app.db.tables.disbursing import disbursement_files as disbursement_files
from app.db.tables.disbursing import disbursements as disbursements
from app.db.tables.disbursing import waiting_shares as waiting_shares
from app.db.tables.paying import attempts as attempts
from app.db.tables.paying import cases as cases
from app.db.tables.paying import disputes as disputes
from app.db.tables.paying import inbox as inbox
from app.db.tables.paying import operations as operations
from app.db.tables.paying import payments as payments
from app.db.tables.paying import refunds as refunds
from app.db.tables.paying import transitions as transitions
from app.db.tables.saving import customers as customers
from app.db.tables.saving import payment_methods as payment_methods
from app.db.tables.saving import setups as setups
from app.db.tables.staff import login_tries as login_tries
from app.db.tables.staff import operator_actions as operator_actions
from app.db.tables.staff import operator_sessions as operator_sessions
from app.db.tables.staff import operators as operators
