"""Say when a score cannot be trusted."""

from disent.auditing.findings import Finding
from disent.auditing.result import Audit
from disent.auditing.running import audit

__all__ = ["Audit", "Finding", "audit"]
