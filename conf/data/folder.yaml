# A folder of your own, named by data.root.
{}
