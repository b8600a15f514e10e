def test_find_puts_the_motorbikes_on_top(cli, shared_data):
    sets = shared_data / "caltech101"
    hits = cli("find", sets / "test", "--like", sets / "train/Motorbikes", "--json").json()
    assert sum("/Motorbikes/" in hit["key"] for hit in hits[:15]) >= 13
