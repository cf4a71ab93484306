import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.slow

ANN = "ann@site.example"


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
    console.confirm("Undo", "Added rule 3: allow shop.example for everyone.")
    console.fill("For", ANN)
    add("news@shop.example", "Block")
    console.expect_outcome(f"Added rule 4: block news@shop.example for {ANN}.")

    console.fill("Sender", "news@shop.example")
    for recipient, winner in ((ANN, "by rule 4"), ("bo@site.example", "by rule 3")):
        console.fill("Recipient", recipient)
        console.press("Check")
        expect(console.card("Which rule wins")).to_contain_text(winner)

    console.confirm("Delete rule 3", "Deleted rule 3: allow shop.example for everyone.")
    expect(console.card("Which rule wins")).not_to_contain_text("by rule 3")
    assert rules(server) == {("block", "news@shop.example", ANN)}
    console.go("History")
    expect(console.main).to_contain_text("Deleted from the rules: allow shop.example for everyone")
    expect(console.main).to_contain_text("block shop.example for everyone, in place of allow shop.example")


def test_a_list_is_tried_before_it_is_imported(server, open_console):
    server.call("POST", "/admin/rules", effect="block", sender="a.example")
    console = open_console(server, "Rules")
    console.tolerated.append("422")
    console.press("Import a list…")
    console.choose("Effect of the list", "Allow")
    listed = console.page.get_by_role("textbox", name="List", exact=True)
    listed.fill("a.example\n192.0.2.7")
    expect(console.dialog.get_by_role("alert")).to_contain_text("line 2")

    def choose(content):
        file = {"name": "senders.txt", "mimeType": "text/plain", "buffer": content}
        console.field("Or a file").set_input_files(file)

    for encoding, name in (("cp1252", "Müller"), ("gbk", "王五"), ("utf-8", "张三")):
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
