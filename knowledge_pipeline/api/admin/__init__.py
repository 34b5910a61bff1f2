"""Operations that look after an installation: diagnosis, verification, reports and evaluation."""
