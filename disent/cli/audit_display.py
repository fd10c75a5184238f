from disent.cli.display import print_audit as print_audit
