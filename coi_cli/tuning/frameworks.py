"""What each framework's own early stopping can express."""

from coi_cli.errors import require_choice
from coi_cli.rules.builtin.patience import PATIENCE
from coi_cli.rules.syntax import RuleSpec, parse_rule

# No warm-ups: Keras's start_from_epoch forgets the history, and Lightning's min_epochs only
# delays a stop that was already decided. Neither stops where coi's warmup does.
_EXPRESSIBLE = {
    "keras": "patience:relative=false,warmup=0",
    "lightning": "patience:relative=false,warmup=0",
    "hf": "patience:relative=false,style=hf,warmup=0",
    "ultralytics": "patience:min_delta=0,warmup=0",
}


def expressible(framework: str) -> RuleSpec:
    require_choice("`framework`", framework, _EXPRESSIBLE)
    return RuleSpec("patience", PATIENCE, parse_rule(_EXPRESSIBLE[framework]).given)
