"""Teammates' rules, which are only offered. Accepting one makes a rule of the user's own, with the words as seen."""

from msgspec.structs import replace

from ...compaction.ledger.rules import Rule, rules_from
from ...storage.records import record_key
from ..projects.project import Project


async def offered_rules(project: Project, own: list[Rule]) -> list[Rule]:
    """The id comes from the words too, so a rewording is a new offer, and an id never accepts words unseen."""
    events = await project.rows.teammates_rule_events(project.access.owner, project.name) if project.name else []
    ids, texts, offers = {rule.id for rule in own}, {rule.text for rule in own}, []
    for rule in rules_from(events):
        offer_id = f"{record_key(rule.id, rule.text):016x}"[-12:]
        is_theirs = rule.status == "binding" and not rule.author  # and not one that they accepted
        if is_theirs and offer_id not in ids and rule.text not in texts:
            worded = replace(rule.worded, target=offer_id, short_name=rule.id, proposed=True)
            offers.append(Rule(offer_id, "proposed", worded, [worded], is_offer=True))
    return offers
