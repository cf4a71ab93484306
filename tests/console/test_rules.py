import pytest
from playwright.sync_api import expect

from tests.console.mail import ANN, begin_filtering, deliver_usual_mail, mail
from tests.harness import eventually
from tests.service.sample_mail import deliver

pytestmark = pytest.mark.slow


def rules(server):
    listed = server.call("GET", "/admin/rules")["rules"]
    return {(each["effect"], each["sender"], each["recipient"]) for each in listed}


def test_rules_are_added_replaced_checked_and_deleted(server, open_console):
    console = open_console(server, "Rules")
    console.tolerated.append("422")

    def add(sender, effect):
        console.fill("Mail from", sender)
        console.choose("Effect", effect)
        console.press("Add the rule")

    add("not an address", "Allow")
    expect(console.card("Add a rule").get_by_role("alert")).to_be_visible()
    add("shop.example", "Allow")
    console.expect_outcome("Added rule 1: allow shop.example for everyone.")
    add("Shop.example", "Allow")
    console.expect_outcome("Nothing was added. There already is rule 1: allow shop.example for everyone.")
    add("shop.example", "Block")
    console.expect_outcome("Added rule 2: block shop.example for everyone. It replaces its opposite.")
    console.confirm("Undo", "Undone: deleted 1 rule, and put back 1 rule.")
    console.fill("For", ANN)
    add("news@shop.example", "Block")
    console.expect_outcome(f"Added rule 3: block news@shop.example for {ANN}.")

    console.fill("Sender", "news@shop.example")
    for recipient, winner in ((ANN, "by rule 3"), ("bo@site.example", "by rule 1")):
        console.fill("Recipient", recipient)
        console.press("Check")
        expect(console.card("Which rule wins")).to_contain_text(winner)

    console.confirm("Delete rule 1", "Deleted rule 1: allow shop.example for everyone.")
    expect(console.card("Which rule wins")).not_to_contain_text("by rule 1")
    assert rules(server) == {("block", "news@shop.example", ANN)}
    console.go("History")
    expect(console.main).to_contain_text("Deleted from the rules: allow shop.example for everyone")
    expect(console.main).to_contain_text("block shop.example for everyone, in place of allow shop.example")
    console.main.get_by_role("button", name="Undo revision").first.click()
    console.confirm("Undo it", "Undone: put back 1 rule.")
    assert ("allow", "shop.example", None) in rules(server)


def test_a_list_is_tried_before_it_is_imported(server, open_console):
    server.call("POST", "/admin/rules", effect="block", sender="a.example")
    console = open_console(server, "Rules")
    console.tolerated.append("422")
    console.press("Import a list…")
    console.choose("Effect of the list", "Allow")
    listed = console.page.get_by_role("textbox", name="List", exact=True)
    listed.fill("a.example\n192.0.2.7\nb.example\n@@")
    for line in ("line 2", "line 4"):
        expect(console.dialog.get_by_role("alert")).to_contain_text(line)

    def choose(content):
        file = {"name": "senders.txt", "mimeType": "text/plain", "buffer": content}
        console.field("Or a file").set_input_files(file)

    choose(b"PK\x03\x04")
    expect(console.dialog.get_by_role("alert")).to_have_text("senders.txt is a workbook. Save it as CSV.")
    for encoding, name in (("cp1252", "Müller, Größe"), ("gbk", "張三, 黑名单"), ("utf-8", "张三")):
        choose(f"{name} <a@a.example>".encode(encoding))
        expect(listed).to_have_value(f"{name} <a@a.example>")
    saved_by_notepad = "# partners\r\na.example\r\n李 <li@b.example>\r\n".encode("utf-16")
    choose(saved_by_notepad)
    expect(listed).to_have_value("# partners\na.example\n李 <li@b.example>\n")
    expect(console.dialog).to_contain_text("1 of them would replace")
    assert rules(server) == {("block", "a.example", None)}
    console.confirm("Import 2 rules", "Imported 2 rules.")
    assert rules(server) == {("allow", "a.example", None), ("allow", "li@b.example", None)}

    console.fill("Sender holds", "b.ex")
    console.press("Search")
    expect(console.card("The site’s rules").get_by_role("row")).to_have_count(2)
    expect(console.card("The site’s rules")).to_contain_text("li@b.example")


@pytest.mark.parametrize(
    ("encoding", "headings", "name", "block", "allow"),
    [
        ("cp1252", "Name,Sender,Type", "Müller", "Block", "Allow"),
        ("gbk", "姓名,发件人,类型", "王五", "黑名单", "白名单"),
    ],
)
def test_excels_csv_is_shown_as_rules_imported_and_undone(
    lone_server, open_console, keep_delivering, encoding, headings, name, block, allow
):
    keep_delivering(lone_server)
    console = open_console(lone_server, "Rules")
    console.press("Import a list…")
    saved = f"{headings}\r\n{name},a@a.example,{block}\r\n{name},b@b.example,{allow}\r\n".encode(encoding)
    console.field("Or a file").set_input_files({"name": "list.csv", "mimeType": "text/csv", "buffer": saved})
    expect(console.recent_mail).to_contain_text("none would change")
    shown = console.dialog.locator("tbody tr")
    expect(shown).to_have_text(["a@a.exampleBlockeveryoneNew", "b@b.exampleAlloweveryoneNew"])
    console.confirm("Import 2 rules", "Imported 2 rules.")
    assert rules(lone_server) == {("block", "a@a.example", None), ("allow", "b@b.example", None)}
    console.confirm("Undo", "Undone: deleted 2 rules.")
    assert rules(lone_server) == set()


def test_a_rule_that_the_service_warns_of_is_asked_about_first(server, open_console):
    begin_filtering(server)
    deliver_usual_mail(server, range(1000, 1009))
    console = open_console(server, "Rules")
    console.fill("Mail from", "site.example")
    console.press("Add the rule")
    expect(console.dialog).to_contain_text("this site's own domain")
    console.press("Cancel")
    console.fill("Mail from", "usual.example")
    console.choose("Effect", "Block")
    console.press("Add the rule")
    expect(console.dialog).to_contain_text("usual.example is shared", ignore_case=True)
    expect(console.recent_mail).to_contain_text("6 would be newly flagged")
    expect(console.row(console.recent_mail, "Minutes 1007")).to_contain_text("AcceptedFlagged")
    assert rules(server) == set()
    console.confirm("Add it anyway", "Added rule 1: block usual.example for everyone.")


def test_a_rule_can_match_a_link_or_a_deliverys_list(lone_server, open_console, keep_delivering):
    keep_delivering(lone_server)
    deliver(lone_server, mail("Deals", 1, "List-Id: <deals.shop.example>"), ANN)
    console = open_console(lone_server, "Rules")
    console.choose("Match by", "A link’s domain")
    console.fill("Links to", "parcel.example")
    console.choose("Effect", "Block")
    console.confirm("Add the rule", "Added rule 1: block link:parcel.example for everyone.")
    eventually(
        lambda: deliver(lone_server, mail("Pay", 2, text="https://parcel.example/1"), ANN).get("rule") == 1
    )

    console.go("Deliveries")
    console.search(Subject="deals")
    console.follow("Deals", "Deals")
    console.choose("Mail from", "The list deals.shop.example")
    console.confirm("Block this sender", f"Added rule 2: block list:deals.shop.example for {ANN}.")
    expect(console.card("Next time")).to_contain_text("Flagged: mail with list:deals.shop.example")
