"""Say when a score cannot be trusted. The names below are public."""

from disent.auditing.findings import Finding
from disent.auditing.result import Audit
from disent.auditing.running import audit, audit_sample

__all__ = ["Audit", "Finding", "audit", "audit_sample"]
