"""Give a milter's last word on a message. Mail that cannot be scored, whatever the reason, is accepted."""

from bayesgate.errors import BayesgateError
from bayesgate.gateways import milter_wire as wire
from bayesgate.gateways.milter_message import Message, Session
from bayesgate.gateways.points import SPAMD_FLAG_POINTS, rate, unscored
from bayesgate.log import as_refusal
from bayesgate.runtime.access import Role
from bayesgate.runtime.service import Service


def is_left_alone(service: Service, session: Session, *, over_tcp: bool) -> bool:
    """Mail from this machine's own programs is, and all that a caller without the score token sends."""
    if session.is_sendmail_command:
        return True
    # A Unix socket is guarded by its file mode.
    if over_tcp and not service.access.scoring_is_open:
        try:
            service.access.require(Role.SCORE, session.macros.get(wire.TOKEN_MACRO))
        except BayesgateError as refusal:
            service.unscored("milter", refusal.code)
            return True
    return False


async def answer(service: Service, session: Session, message: Message, raw: bytes) -> bytes:
    verdict = await service.score(await service.read(raw), "milter", message.envelope(session))
    return message.reply(rate(service, verdict, SPAMD_FLAG_POINTS))


def give_up(service: Service, session: Session, message: Message, error: Exception) -> bytes:
    rating = unscored(service, "milter", as_refusal(error), SPAMD_FLAG_POINTS)
    return wire.CONTINUE if message.envelope(session).user else message.reply(rating)
